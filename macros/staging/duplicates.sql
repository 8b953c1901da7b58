{#
    Select the relation `rows` with the column `_duplicate_number`, a 1-based row number within each group of equal
    `keys`. `keys` and the sort `order` are comma-separated SQL expressions.

    Numbering shuffles and sorts whole rows, although few rows are duplicates. For a large dataset, the hashes of the
    keys are therefore counted first, and only the rows in the hash bucket of a duplicate are numbered. The number of
    buckets is bounded, so they can be broadcast however many rows are duplicates.
#}
{% macro number_duplicates(rows, keys, order) -%}
{%- set bucket_count = 2 ** 20 -%}
{#- Up to this row count, one shuffle costs less than the extra passes. Both queries return the same rows. -#}
{%- set max_small_row_count = 100000 -%}
{%- set bucket = 'pmod(xxhash64(' ~ keys ~ '), ' ~ bucket_count ~ ')' -%}
{%- set duplicate_number = 'row_number() over (partition by ' ~ keys ~ ' order by ' ~ order ~ ')' -%}
{%- if adapter.get_raw_row_count() <= max_small_row_count -%}
select *, {{ duplicate_number }} as _duplicate_number from {{ rows }}
{%- else -%}
with duplicate_buckets as (

    select distinct pmod(_hash, {{ bucket_count }}) as _bucket
    from (select xxhash64({{ keys }}) as _hash from {{ rows }})
    group by _hash
    having count(*) > 1

)

select /*+ broadcast(duplicate_buckets) */ *, 1 as _duplicate_number
from {{ rows }} left anti join duplicate_buckets on {{ bucket }} = duplicate_buckets._bucket
union all
select /*+ broadcast(duplicate_buckets) */ *, {{ duplicate_number }} as _duplicate_number
from {{ rows }} left semi join duplicate_buckets on {{ bucket }} = duplicate_buckets._bucket
{%- endif %}
{%- endmacro %}
