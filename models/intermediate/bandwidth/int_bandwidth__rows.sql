{#- The dataset's columns are unknown at parse time, so this dependency is declared outside the conditional. #}
{%- set staged_rows = ref('stg_rows') %}
{#- The checks below always tolerate this many out-of-order rows, which are inconclusive in a short trace. #}
{%- set tolerated_row_count = 10 %}
{#- In time order, consecutive files rarely alternate. Files overlap if more than one row in this many changes file. #}
{%- set rows_per_file_change = 10 %}
{#- The mean of shuffled timestamps is at half of their range. The mean of durations is below this fraction of it. #}
{%- set max_mean_fraction = 0.3 %}

with input_rows as (

    {% if is_trace_simulated() %}
        select
            rate,
            time,
            string(true_state) as true_state,
            named_struct('_file', '', '_row', 0) as row_order
        from {{ ref('int_bandwidth__simulated_trace') }}
    {% else %}
        select
            double({{ raw_column(var('rate_column'), numeric=true) }}) as rate,
            {{ parse_trace_time(var('time_column')) }} as time,
            label as true_state,
            struct(_file, _row) as row_order
        from {{ staged_rows }}
    {% endif %}

),

finite_rows as (

    select
        true_state,
        row_order,
        case when {{ is_finite('rate') }} then rate end as rate,
        case when {{ is_finite('time') }} then time end as time
    from input_rows

),

-- The first row only marks the start and has no duration, since a trace's clock may have any origin.
rows_with_durations as (

    select
        *,
        time - lag(time) over by_time as duration,
        row_order['_file'] != lag(row_order['_file']) over by_time as changes_file,
        abs(row_order['_row'] - lag(row_order['_row']) over by_time) > 1 as skips_rows
    from finite_rows
    window by_time as (order by time, row_order)

)

-- Any numeric column is monotonic once sorted, so two likely input errors are detected and rejected here.
select
    * except (duration, changes_file, skips_rows),
    case
        when
            count_if(changes_file) over ()
            > greatest(count(*) over () / {{ rows_per_file_change }}, {{ tolerated_row_count }})
            then raise_error('The files overlap in time, so they are not one trace; run one study per file.')
        when
            count_if(skips_rows) over () > greatest(count(*) over () / 2, {{ tolerated_row_count }})
            and avg(time) over ()
            < {{ 1 - max_mean_fraction }} * min(time) over () + {{ max_mean_fraction }} * max(time) over ()
            then raise_error('The values of time_column are unsorted and look like durations; use their cumulative sum.')
        else duration
    end as duration
from rows_with_durations
