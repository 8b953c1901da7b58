{%- set cuts = get_search_cuts() %}

with first_failed_cuts as (

    select
        xxhash64(ra_deg, dec_deg, parallax_mas, pmra_mas_yr, pmdec_mas_yr) as astrometry_hash,
        case
            {% for failure_condition in cuts.values() %}
                when {{ failure_condition }} then {{ loop.index }}
            {% endfor %}
        end as first_failed_cut
    from {{ ref('stars') }}
    where is_possible

),

removed_counts as (

    select
        inline(array(
            {% for cut in cuts %}
                struct(
                    {{ loop.index }} as cut_order,
                    '{{ cut }}' as cut,
                    count_if(first_failed_cut = {{ loop.index }}) as rows_removed
                ),
            {% endfor %}
            -- Duplicates of a star under other ids would be detected as a cluster, so each tile removes them.
            struct(
                0 as cut_order,
                'copy of another star' as cut,
                count_if(first_failed_cut is null)
                - count(distinct if(first_failed_cut is null, astrometry_hash, null)) as rows_removed
            )
        ))
    from first_failed_cuts

)

select
    if(cut_order = 0, {{ cuts | length + 1 }}, cut_order) as cut_order,
    cut,
    rows_removed
from removed_counts
where cut_order > 0 or (rows_removed > 0 and {{ not var('cluster_column') }})
