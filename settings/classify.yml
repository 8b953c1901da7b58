classifiers:
  description: The classifiers to tune and compare.
  type: array
  items: {enum: [knn, decision_tree, random_forest, gradient_boosting, logistic_regression, svm, mlp]}
  minItems: 1
  uniqueItems: true
classifier_grids:
  description: >-
    scikit-learn parameter grids that replace a classifier's default grid, such as `{svm: {C: [1, 10]}}`.
  type: [object, "null"]
  propertyNames: {enum: [knn, decision_tree, random_forest, gradient_boosting, logistic_regression, svm, mlp]}
  additionalProperties:
    type: object
    additionalProperties: {type: array, minItems: 1}
selection_metric:
  description: The metric that cross-validation maximises. All except accuracy are macro averages over the classes.
  enum: [f1, accuracy, precision, recall]
test_share:
  description: The fraction of each class that is held out as the test split.
  type: number
  exclusiveMinimum: 0
  exclusiveMaximum: 1
folds:
  description: The number of cross-validation folds.
  type: integer
  minimum: 2
  maximum: 20
classify_max_rows:
  description: >-
    The approximate maximum row count of the training split and of the test split. A larger split is sampled, stratified
    by class.
  type: integer
  minimum: 100
  maximum: 2000000
unlisted_label:
  description: The class assigned to rows that have no label, such as `field`. By default, their class is predicted.
  type: [string, "null"]
  minLength: 1
label_g_limit:
  description: >-
    Stars at or fainter than this G magnitude, or with a null G, are treated as unlabelled. Set it to the member list's
    magnitude limit.
  type: [number, "null"]
