models:
  - name: quality_results
    description: One row per expectation that was checked. A run with a critical failure is never published.
    config:
      enabled: "{{ var('has_stars') or 'partition' in var('steps') }}"
      meta:
        reads_gates: true
    data_tests:
      - primary_key: {arguments: {columns: [suite, expectation, severity], nullable: [column_name, description]}}
    columns:
      - name: suite
        description: The suite's file in `expectations/`.
      - name: expectation
        description: The Great Expectations type.
      - name: column_name
        description: The validated column; null if the expectation is not about a single column.
      - name: description
        description: A human-readable statement of the expectation.
      - name: severity
        description: "`critical` stops the build; `warning` and `info` are only recorded."
      - name: success
        description: Whether the expectation was met.
      - name: details
        description: For a failure, the number of unexpected rows and the first few of them.
  - name: filter_funnel
    description: One row per branch and cut, in order. Each branch starts from all ingested rows.
    config:
      enabled: "{{ var('steps') != ['bandwidth'] or var('dataset') != 'sample' }}"
    data_tests:
      - primary_key: {arguments: {columns: [branch, cut_order]}}
    columns:
      - name: branch
        description: The branch. Scopes of the partition after the first are named `partition, scope N`.
      - name: cut_order
        description: The cut's 1-based position in its branch. A row is counted at the first cut that it fails.
      - name: cut
        description: The reason for which the rows are removed.
      - name: rows_in
        description: The number of rows before the cut.
      - name: rows_removed
        description: The number of rows that the cut removes.
      - name: rows_out
        description: The number of rows after the cut.
