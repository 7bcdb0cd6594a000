"""What a call costs, from the price list that genai-prices ships. Nothing is fetched."""

from collections.abc import Callable
from contextlib import suppress

# Dollars for so many input tokens, output tokens, and cached tokens among the input; None where unknown.
Price = Callable[[int, int, int], float | None]

# LangChain's names for providers, where the price list has another.
PROVIDERS = {
    "azure_openai": "azure",
    "bedrock": "aws",
    "bedrock_converse": "aws",
    "google_genai": "google",
    "google_vertexai": "google",
    "mistralai": "mistral",
    "xai": "x-ai",
}


def free(input_tokens: int, output_tokens: int, cached_tokens: int) -> float:
    return 0.0


def unknown(input_tokens: int, output_tokens: int, cached_tokens: int) -> None:
    return None


def stated(read: float, written: float) -> Price:
    """From dollars for a million tokens. Cached ones count in full, so that a cap holds."""
    return lambda input_tokens, output_tokens, _: (input_tokens * read + output_tokens * written) / 1e6


def find_price(model: str, *, provider: str | None = None, url: str | None = None) -> Price:
    """By the server's address if it is given, else by the provider, else by the model's name alone."""
    from genai_prices import Usage, calc_price

    seller: dict = {"provider_api_url": url} if url else {"provider_id": PROVIDERS.get(provider or "", provider)}

    def price(input_tokens: int, output_tokens: int, cached_tokens: int) -> float | None:
        cached = min(cached_tokens, input_tokens)
        with suppress(LookupError, ValueError):
            usage = Usage(input_tokens=input_tokens, output_tokens=output_tokens, cache_read_tokens=cached)
            return float(calc_price(usage, model, **seller).total_price)
        return None

    return unknown if price(1, 1, 0) is None else price
