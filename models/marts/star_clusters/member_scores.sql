{%- set min_probability = adapter.get_threshold('MEMBER_PROBABILITY') %}

-- A star whose listed probability is below the threshold is neither a true nor a false positive.
with listed_members as (

    {{ select_listed_members('member_list') }}

),

found_members as (

    select
        cluster_id,
        source_id,
        count(*) over (partition by cluster_id) as n_members
    from {{ ref('star_cluster_members') }}
    where {{ is_member() }}

),

listed_sizes as (

    select
        name,
        count(*) as n_listed
    from listed_members
    where probability >= {{ min_probability }}
    group by name

),

pair_counts as (

    select
        listed_members.name,
        found_members.cluster_id,
        count_if(listed_members.probability >= {{ min_probability }}) as n_shared,
        max(found_members.n_members) - count_if(listed_members.probability < {{ min_probability }}) as n_found
    from listed_members
    inner join found_members on listed_members.source_id = found_members.source_id
    group by listed_members.name, found_members.cluster_id

),

pair_scores as (

    select
        listed_sizes.name as listed_name,
        pair_counts.cluster_id,
        listed_sizes.n_listed,
        coalesce(pair_counts.n_found, 0) as n_found,
        coalesce(pair_counts.n_shared, 0) as n_shared,
        pair_counts.n_shared / pair_counts.n_found as precision,
        coalesce(pair_counts.n_shared / listed_sizes.n_listed, 0) as recall,
        coalesce(2 * pair_counts.n_shared / (pair_counts.n_found + listed_sizes.n_listed), 0) as f1
    from listed_sizes
    left join pair_counts on listed_sizes.name = pair_counts.name and pair_counts.n_shared > 0

),

ranked_pairs as (

    select
        *,
        row_number() over (partition by listed_name order by f1 desc, cluster_id asc) as f1_rank
    from pair_scores

)

select * except (f1_rank) from ranked_pairs
where f1_rank = 1
