"""The user's own documents and tables, long text from tools, web search and the link check."""
