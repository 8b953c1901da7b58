{% if uses_auto_scaling() %}
    select
        scope_id,
        inline(components) -- noqa: AL03
    from {{ ref('int_partition__treatments') }}
{% else %}
    select * from {{ ref('int_partition__principal_components') }}
{% endif %}
