unit_tests:
  - name: classifier_metrics_match_scikit_learn
    description: >
      The labels are a, b, c, c, c and the predictions a, a, c, c, b. Specificity and a class's accuracy, which
      scikit-learn does not provide, are computed by hand from those five rows.
    model: classifier_metrics
    config: {tags: [starhouse_check]}
    given:
      - input: ref('confusion_matrix')
        format: sql
        rows: |
          select 'knn' as algorithm, true as is_chosen, *
          from values ('a', 'a', 1), ('b', 'a', 1), ('b', 'b', 0), ('c', 'b', 1), ('c', 'c', 2)
              as given (label, predicted_label, n_rows)
    expect:
      format: sql
      rows: |
        select actual.*
        from values
            ('a', 0.8, 0.5, 1, 0.75, 0.6667),
            ('b', 0.6, 0, 0, 0.75, 0),
            ('c', 0.8, 1, 0.6667, 1, 0.8),
            ('macro', 0.6, 0.5, 0.5556, 0.8333, 0.4889),
            ('weighted', 0.6, 0.7, 0.6, 0.9, 0.6133)
            as expected (name, accuracy, precision, recall, specificity, f1)
        left join dbt_internal_unit_test_actual as actual
            on expected.name = coalesce(actual.label, actual.average) and expected.accuracy = round(actual.accuracy, 4)
            and expected.precision = round(actual.precision, 4) and expected.recall = round(actual.recall, 4)
            and expected.specificity = round(actual.specificity, 4) and expected.f1 = round(actual.f1, 4)
