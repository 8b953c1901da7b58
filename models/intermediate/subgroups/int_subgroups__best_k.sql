{% set indices = ref('int_subgroups__validity_indices') %}
{{ select_best_k(ref('int_subgroups__models'), '(' ~ compute_k_votes(indices) ~ ')', indices) }}
