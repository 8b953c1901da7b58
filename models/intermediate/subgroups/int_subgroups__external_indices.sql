{{ compute_fit_external_indices(
    ref('int_subgroups__models'), ref('int_subgroups__contingency'), ref('int_subgroups__label_matching')
) }}
