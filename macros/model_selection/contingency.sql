{#-
Count the rows in each cell of the contingency table of two labellings. Rows with a null label are omitted.

Parameters:
    relation: The relation to read.
    keys: The names of the columns that identify one contingency table.
    label: The column of known labels.
    cluster_id: The column of groups, which is negative for noise.

Returns:
    A query with `keys`, label, cluster_id and n_rows.
-#}
{% macro build_contingency_table(relation, keys, label='label', cluster_id='cluster_id') -%}
select
    {{ keys | join(', ') }},
    string({{ label }}) as label,
    {{ cluster_id }} as cluster_id,
    count(*) as n_rows
from {{ relation }}
where {{ label }} is not null
group by all
{%- endmacro %}

{#-
Compute the indices that compare a clustering with known labels.

A cell of n rows contains n (n - 1) / 2 pairs. The pair counts are doubles, because their products exceed 2^63 at about
100,000 rows. Noise is not a cluster, so a noise row pairs with no other row and matches no label. Mutual information
counts noise as one more outcome.

Parameters:
    contingency: A relation with the result of `build_contingency_table`.
    matching: A relation with `keys` and n_matched, from starhouse_udfs.steps.label_matching.
    keys: The names of the columns that identify one contingency table.

Returns:
    A query with `keys`, n_labelled, rand, adjusted_rand, mutual_information_bits, normalised_mutual_information and
    classification_error.
-#}
{% macro compute_external_indices(contingency, matching, keys) -%}
{%- set key_list = keys | join(', ') -%}
with cells_with_margins as (

    select
        {{ key_list }},
        cluster_id >= 0 as is_cluster,
        double(n_rows) as cell_count,
        double(sum(n_rows) over (partition by {{ key_list }}, label)) as label_count,
        double(sum(n_rows) over (partition by {{ key_list }}, cluster_id)) as cluster_count,
        double(sum(n_rows) over (partition by {{ key_list }})) as n
    from {{ contingency }}

),

-- A margin of m rows has m (m - 1) / 2 pairs, which equals the sum over its cells of cell_count * (m - 1) / 2. The
-- entropies, in bits, decompose over the cells in the same way.
agreement_statistics as (

    select
        {{ key_list }},
        n,
        n * (n - 1) / 2 as all_pairs,
        sum(if(is_cluster, cell_count * (cell_count - 1) / 2, 0)) as concordant_pairs,
        sum(if(is_cluster, cell_count * (cluster_count - 1) / 2, 0)) as cluster_pairs,
        sum(cell_count * (label_count - 1) / 2) as label_pairs,
        sum(cell_count / n * log2(n / label_count)) as label_entropy,
        sum(cell_count / n * log2(n / cluster_count)) as cluster_entropy,
        greatest(0, sum(cell_count / n * log2(n * cell_count / (label_count * cluster_count)))) as mutual_information
    from cells_with_margins
    group by {{ key_list }}, n

)

-- A denominator is zero only for two identical trivial labellings, which agree fully.
select
    {{ key_list }},
    bigint(n) as n_labelled,
    coalesce(1 - try_divide(cluster_pairs + label_pairs - 2 * concordant_pairs, all_pairs), 1) as rand,
    coalesce(try_divide(
        2 * (concordant_pairs * all_pairs - cluster_pairs * label_pairs),
        cluster_pairs * (all_pairs - label_pairs) + label_pairs * (all_pairs - cluster_pairs)
    ), 1) as adjusted_rand,
    mutual_information as mutual_information_bits,
    coalesce(try_divide(2 * mutual_information, label_entropy + cluster_entropy), 1) as normalised_mutual_information,
    1 - n_matched / n as classification_error
from agreement_statistics
inner join {{ matching }} using ({{ key_list }})
{%- endmacro %}
