-- The split is stratified. Each class is shuffled by a seeded hash, its first n_test rows form the test split, and the
-- remaining rows are assigned to the folds round-robin.
{%- set feature_names = [] %}
{%- for feature in list_classifier_features() %}{% do feature_names.append('x' ~ loop.index0) %}{% endfor %}
{%- set feature_list = feature_names | join(', ') %}
{#- Sampling keeps at least this many rows of each class in each split. #}
{%- set min_sampled_rows = 8 %}

with rows_with_draws as (

    {{ add_draws(ref('int_classify__labelled_rows'), feature_list, 'label') }}

),

flagged_rows as (

    select
        *,
        {% if uses_feature_sets() %}
            -- A parallax or a proper motion cannot be imputed from a position.
            forall(array({{ feature_list }}), x -> {{ is_finite('x') }}) as has_features
        {% else %}
            {{ has_any_value(feature_names) }} as has_features
        {% endif %}
    from rows_with_draws

),

class_sizes as (

    select
        label,
        count(*) as n_class,
        least(greatest(bigint(round(n_class * {{ var('test_share') }})), 1), n_class - {{ get_min_training_rows() }})
            as n_test
    from flagged_rows
    where has_features and label is not null
    group by label

),

class_totals as (

    select
        *,
        sum(n_class) over () as n_labelled
    from class_sizes

),

ranked_rows as (

    select /*+ broadcast(class_totals) */
        flagged_rows.*,
        class_totals.n_class,
        class_totals.n_test,
        class_totals.n_labelled,
        -- Unlabelled rows require no order, so they are partitioned by draw to avoid a single large task.
        row_number() over (
            partition by
                flagged_rows.has_features, flagged_rows.label, if(flagged_rows.label is null, flagged_rows.draw, 0)
            order by flagged_rows.draw, flagged_rows.point_id
        ) as rank_in_class
    from flagged_rows
    left join class_totals on flagged_rows.label = class_totals.label

),

rows_with_splits as (

    select
        *,
        rank_in_class <= n_test as is_test,
        -- position estimates how many rows of the same split, over all classes, precede this row.
        (rank_in_class - if(is_test, 0, n_test) - {{ min_sampled_rows }}) * n_labelled / n_class as position,
        case
            when not has_features then 'missing feature'
            when label is null then 'unlabelled'
            when n_test < 1 then 'class too small'
            when position > {{ var('classify_max_rows') }} then 'spare'
            when is_test then 'test'
            else 'train'
        end as split
    from ranked_rows

)

select
    point_id,
    designation,
    label,
    {{ feature_list }},
    split,
    position,
    case when split = 'train' then int((rank_in_class - n_test - 1) % {{ var('folds') }}) + 1 end as fold
from rows_with_splits
