{#
    Return a SQL expression that is 'compact cluster' or 'loose group'. The parameters are SQL expressions for the
    member count and for the radius that contains half of the members.
#}
{% macro classify_cluster(n_members, half_radius_pc, half_radius_deg) -%}
    {#- The half radius of a cluster with fewer members is not meaningful. #}
    {%- set min_members = 10 %}
    {#- A compact cluster is no wider than an open cluster. #}
    {%- set max_radius_pc = 6 %}
    {#- A distant cluster's radius in pc is poorly known, so this angular radius is also sufficient. #}
    {%- set max_radius_deg = 0.05 %}
    {#- Only a globular cluster has this many members. #}
    {%- set min_globular_members = 1000 %}
    {#- A globular cluster is compact up to this half radius. #}
    {%- set max_globular_radius_pc = 40 -%}
    if(
        {{ n_members }} >= {{ min_members }} and (
            {{ half_radius_pc }} <= {{ max_radius_pc }}
            or {{ half_radius_deg }} <= {{ max_radius_deg }}
            or {{ n_members }} >= {{ min_globular_members }}
            and coalesce({{ half_radius_pc }} <= {{ max_globular_radius_pc }}, true)
        ),
        'compact cluster',
        'loose group'
    )
{%- endmacro %}
