models:
  - name: classifier_candidates
    description: One row per classifier and parameter combination, scored by cross-validation on the training rows.
    config: &classify
      enabled: &enabled "{{ 'classify' in var('steps') }}"
    data_tests:
      - primary_key: {arguments: {columns: [candidate_id]}}
    columns:
      - name: candidate_id
        description: The candidate's index in the grid search. Ties are resolved in favour of the lowest index.
      - &algorithm
        name: algorithm
        description: The classifier.
      - name: parameters
        description: The searched scikit-learn parameters, as JSON.
      - name: cv_score
        description: The mean of `selection_metric` over the folds.
      - name: cv_score_sd
        description: The standard deviation of `selection_metric` over the folds.
      - name: rank
        description: 1 for the highest score. Ties share a rank.
      - name: is_best_of_algorithm
        description: True for each classifier's best candidate, which is evaluated on the test split.
      - &is_chosen
        name: is_chosen
        description: Whether cross-validation selected this model. The test split does not affect the selection.

  - name: test_predictions
    description: One row per classifier and test row.
    config: &seeded
      enabled: *enabled
      meta:
        settings_of: int_classify__cross_validation
    data_tests:
      - primary_key: {arguments: {columns: [algorithm, point_id]}}
    columns:
      - &point_id
        name: point_id
        description: "{{ doc('point_id') }}"
      - &designation
        name: designation
        description: "{{ doc('point_designation') }}"
      - &label
        name: label
        description: The true class.
      - *algorithm
      - &predicted_label
        name: predicted_label
        description: The class with the highest predicted probability.
      - &probability
        name: probability
        description: The model's probability of the predicted class.

  - name: confusion_matrix
    description: One row per classifier, true class and predicted class, over the test rows.
    config: *classify
    data_tests:
      - primary_key: {arguments: {columns: [algorithm, label, predicted_label]}}
    columns:
      - *algorithm
      - *is_chosen
      - *label
      - *predicted_label
      - name: n_rows
        description: The number of test rows in this cell, which may be 0.

  - name: classifier_metrics
    description: >-
      Metrics on the test rows, with one row per classifier and class, and two rows of averages per classifier.
    config: *classify
    data_tests:
      - primary_key: {arguments: {columns: [algorithm, average], nullable: [label]}}
    columns:
      - *algorithm
      - *is_chosen
      - name: average
        description: >-
          `class` for one-versus-rest metrics; `macro` for their unweighted mean; `weighted` for their mean weighted by
          class size.
      - name: label
        description: The class; null in the averages.
      - name: n_rows
        description: The number of test rows in the class or, in the averages, in all classes.
      - name: accuracy
        description: >-
          The one-versus-rest accuracy or, in the averages, the fraction of all rows that are classified correctly.
      - name: precision
        description: The fraction of the rows predicted to be in the class that are in it; 0 if none is predicted.
      - name: recall
        description: The fraction of the rows in the class that are predicted to be in it.
      - name: specificity
        description: The fraction of the rows outside the class that are predicted to be outside it.
      - name: f1
        description: "{{ doc('f1') }}"

  - name: predictions
    description: One row per unlabelled row that has every feature, classified by the selected model.
    config: *seeded
    data_tests:
      - primary_key: {arguments: {columns: [point_id]}}
    columns:
      - *point_id
      - *designation
      - *algorithm
      - *predicted_label
      - *probability
