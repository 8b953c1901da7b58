{#- A range with a single value also imposes k. -#}
{%- set imposed_k = var('k') or (var('k_min') if var('k_min') == var('k_max')) -%}
{{ select_best_k(
    ref('int_partition__models'), ref('int_partition__k_votes'), ref('int_partition__validity_indices'), imposed_k
) }}
