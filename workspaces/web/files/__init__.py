"""Pages for loads, exports, uploads and connections. They import the file readers, which are heavy, on first use."""
