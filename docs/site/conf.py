"""Sphinx's settings for the site."""

import signoff

project = "signoff"
release = signoff.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 4
myst_enable_extensions = ["html_image"]
default_role = "code"
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_typehints = "none"

html_theme = "furo"
html_title = f"signoff {release}"
html_show_copyright = html_show_sourcelink = html_copy_source = False
html_show_search_summary = False  # a browser cannot fetch those from a folder
html_static_path = ["site.css"]
html_css_files = ["site.css"]
