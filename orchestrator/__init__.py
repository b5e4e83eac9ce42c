"""May this stack of pull requests land, on every GPU we ship for?"""
