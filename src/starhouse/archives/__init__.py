"""Download stars from the Gaia Archive, and cluster catalogues from VizieR."""
