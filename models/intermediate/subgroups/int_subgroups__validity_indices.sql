{{ compute_validity_indices(
    ref('int_subgroups__models'),
    ref('int_subgroups__moments'),
    ref('int_subgroups__separation_scores'),
    ref('int_subgroups__fit_assignments'),
    external=ref('int_subgroups__external_indices') if var('label_column') or var('evidence') else none,
) }}
