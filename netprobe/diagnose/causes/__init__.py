"""One module for each cause or close family, in a package for its layer. Each lists what it declares in `CAUSES`."""
