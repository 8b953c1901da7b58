sources:
  - name: raw
    description: The tables that `starhouse load` ingested from files.
    tables:
      - name: dataset
        identifier: "{{ var('dataset') }}"
        description: The study's dataset. One row per row of a loaded file.
      - name: evidence
        identifier: "{{ var('evidence') or 'evidence' }}"
        description: Known labels for some rows. One row per listed id.

models:
  - name: stg_sources
    description: One row per distinct star of a Gaia catalogue, or per row of any other table, with the files' columns.
    config:
      materialized: ephemeral
      meta:
        lands_input: true
  - name: stg_rows
    description: The rows of `stg_sources`, each with its `point_id` and its known `label`.
    config:
      materialized: transient
  - name: stg_evidence
    description: One row per id that the evidence assigns to a group.
    config:
      materialized: ephemeral
      enabled: "{{ var('evidence') is not none }}"
  - name: stg_stars
    description: One row per star, with the same schema for every release. Columns that the files lack are null.
    config:
      materialized: ephemeral
      enabled: "{{ var('has_stars') }}"
