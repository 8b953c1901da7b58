isochrones:
  description: A PARSEC or MIST file of isochrones in Gaia's passbands, which replaces the bundled table.
  type: [string, "null"]
cluster_priors:
  description: A file or loaded dataset of known metallicities, extinctions or distances, with errors, by cluster name.
  format: dataset
  type: [string, "null"]
