unit_tests:
  - name: funnel_rows_in_equal_rows_out_of_previous_cut
    description: Of 100 ingested rows, 97 are distinct stars, and two of those have out-of-range values.
    model: filter_funnel
    config:
      tags: [starhouse_check]
      enabled: "{{ var('has_stars') and 'partition' in var('steps') }}"  # The inputs must be enabled.
    overrides:
      vars: {steps: [partition], where: null, has_stars: true, dataset: sample}
    given:
      - input: source('raw', 'dataset')
        format: sql
        rows: select id from range(100)
      - {input: ref('int_quality__stars_gate'), format: sql, rows: select 1}
      - input: ref('stars')
        format: sql
        rows: select id >= 2 as is_possible from range(97)
      - input: ref('int_partition__cuts')
        format: sql
        rows: |
          select * from values (1, 1, 'outlier', 0), (1, 0, 'missing feature', 15), (2, 0, 'missing feature', 5)
              as given (scope_id, cut_order, cut, rows_removed)
    expect:
      format: csv
      rows: |
        branch,cut_order,cut,rows_in,rows_removed,rows_out
        partition,1,repeated source,100,3,97
        partition,2,impossible value,97,2,95
        partition,3,missing feature,95,15,80
        partition,4,outlier,80,0,80
        "partition, scope 2",1,repeated source,100,3,97
        "partition, scope 2",2,impossible value,97,2,95
        "partition, scope 2",3,missing feature,95,5,90
