indices:
  description: The validity indices to compute, or `all`. They are the voters of `borda`, `podium` and `tally`.
  type: array
  items: {type: string}
  minItems: 1
  uniqueItems: true
vote:
  description: >
    The method that selects k. `separation` scores the evidence for separate groups; the others are the thesis's.
  enum: [separation, borda, podium, tally]
membership_threshold:
  description: The minimum probability at which a row counts as a member and is included in the indices.
  type: number
  minimum: 0
  maximum: 1
pair_rows:
  description: >
    The number of rows per fit on which silhouettes and other pairwise indices are computed. The cost is quadratic in
    it.
  type: integer
  minimum: 100
  maximum: 20000
vote_rows:
  description: The number of rows per scope on which the default vote scores the fits.
  type: integer
  minimum: 1000
  maximum: 200000
