{{ compute_fit_external_indices(
    ref('int_partition__models'), ref('int_partition__contingency'), ref('int_partition__label_matching')
) }}
