search_significance:
  description: >-
    The minimum significance of a star cluster. Lower values detect fainter clusters and more false positives.
  type: number
  minimum: 4
search_min_members:
  description: The minimum number of members, with probability 0.5 or more, of a star cluster.
  type: integer
  minimum: 4
search_max_g:
  description: >-
    Exclude stars fainter than this G magnitude from the search. Stars with a null G are kept; the column must exist.
  type: [number, "null"]
search_max_ruwe:
  description: >-
    Exclude stars with a greater RUWE from the search. Stars with a null RUWE are kept; the column must exist.
  type: [number, "null"]
  exclusiveMinimum: 0
search_min_parallax:
  description: Exclude stars with a smaller parallax, in mas, from the search.
  type: [number, "null"]
search_max_parallax:
  description: Exclude stars with a greater parallax, in mas, from the search.
  type: [number, "null"]
search_tile_stars:
  description: The approximate maximum number of stars in one search task. A tile with more stars is subdivided.
  type: integer
  minimum: 5000
  maximum: 5000000
search_trials:
  description: >-
    The number of rounds of cluster injection and motion shuffling, which measure completeness and false alarms.
  type: integer
  minimum: 0
  maximum: 1000
catalogue:
  description: A file or loaded dataset of known clusters, or of their members, used to name the detected clusters.
  format: dataset
  type: [string, "null"]
member_list:
  description: A file or loaded dataset of published members, against which the detected clusters are scored.
  format: dataset
  type: [string, "null"]
search_target:
  description: A catalogued name, or a position as [RA, Dec] in degrees. Only that cluster is reported, with its tails.
  type: [string, array, "null"]
parallax_zero_point:
  description: >-
    The parallax offset in mas, or `auto` for the release's correction, such as DR4's bias. Use 0 for parallaxes that
    are already corrected.
  anyOf: [{const: auto}, {type: number, minimum: -1, maximum: 1}]
cluster_column:
  description: >-
    The column that contains each star's cluster name. The search is skipped, and those clusters are measured.
  type: [string, "null"]
