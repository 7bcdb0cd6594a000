"""Documents made on the spot, and an embedder that needs no model."""

import re
import zlib

import numpy as np


class WordEmbedder:
    """Texts are close where they share words. It tests mechanics, and says nothing of a real embedder's quality."""

    def __init__(self, name="words"):
        self.name = name
        self.embedded = []

    def embed_queries(self, texts):
        vectors = np.full((len(texts), 384), 1e-6, dtype=np.float32)
        for row, text in enumerate(texts):
            for word in re.findall(r"\w{4,}", text.lower()):
                vectors[row, zlib.crc32(word.encode()) % 384] += 1
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def embed_passages(self, texts):
        self.embedded += texts
        return self.embed_queries(texts)


def write_pdf(path, pages):
    """One page for each text; None gives a page that is only a picture, as a scanner makes."""
    import matplotlib
    from matplotlib.backends.backend_pdf import PdfPages
    from matplotlib.figure import Figure

    with matplotlib.rc_context({"pdf.fonttype": 42}), PdfPages(path) as pdf:
        for text in pages:
            figure = Figure(figsize=(8.5, 11))
            if text is None:
                figure.figimage(np.eye(40))
            else:
                figure.text(0.1, 0.8, text, parse_math=False)
            pdf.savefig(figure)


def write_layout(path, pages):
    """Each page is a list of lines, and each line maps a place across the page, from 0 to 1, to its text.

    Text beyond the middle ends at its place, as figures do, unless it has several words.
    """
    import matplotlib
    from matplotlib.backends.backend_pdf import PdfPages
    from matplotlib.figure import Figure

    with matplotlib.rc_context({"pdf.use14corefonts": True}), PdfPages(path) as pdf:
        for lines in pages:
            figure = Figure(figsize=(8.5, 11))
            for number, line in enumerate(lines):
                for place, text in line.items():
                    side = "right" if place > 0.55 and text.count(" ") < 2 else "left"
                    figure.text(place, 0.9 - number * 0.016, text, ha=side, parse_math=False, family="Helvetica")
            pdf.savefig(figure)
