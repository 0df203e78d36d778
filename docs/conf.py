from pydta import __version__

project = "pydta"
release = __version__
copyright = "the pydta developers"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
html_theme = "furo"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
default_role = "code"
exclude_patterns = ["_build"]
