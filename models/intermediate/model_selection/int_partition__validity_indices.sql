{{ compute_validity_indices(
    ref('int_partition__models'),
    ref('int_partition__moments'),
    ref('int_partition__separation_scores'),
    ref('int_partition__fit_assignments'),
    external=ref('int_partition__external_indices') if var('label_column') or var('evidence') else none,
    reference=ref('int_partition__gap_reference_fits') if 'gap' in get_configured_indices() else none,
) }}
