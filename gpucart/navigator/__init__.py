"""The navigator: one HTML file in which to browse a model's trees."""

from gpucart.navigator.document import inline_html, to_html

__all__ = ["inline_html", "to_html"]
