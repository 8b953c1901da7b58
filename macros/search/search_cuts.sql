{#
    Return the search's cuts in order, as a dictionary from each cut's label to the SQL condition under which a star
    fails it. A null value fails none of the configurable cuts.
#}
{% macro get_search_cuts() %}
    {% set cuts = {'no parallax or motion': 'not has_astrometry'} %}
    {% for setting, column, operator, label_prefix in (
        ('search_max_g', 'g_mag', ' > ', 'G above '),
        ('search_max_ruwe', 'ruwe', ' > ', 'RUWE above '),
        ('search_min_parallax', 'parallax_mas', ' < ', 'parallax below '),
        ('search_max_parallax', 'parallax_mas', ' > ', 'parallax above '),
    ) if var(setting) is not none %}
        {% set raw_name = get_gaia_columns()[column].raw %}
        {% if adapter.get_raw_columns() and not has_raw_column(raw_name) %}
            {% do exceptions.raise_compiler_error(
                'The setting ' ~ setting ~ ' cuts on the column ' ~ raw_name ~ ', which the dataset ' ~ var('dataset')
                ~ ' lacks; remove the setting, or cut on another column with the setting where.'
            ) %}
        {% endif %}
        {% do cuts.update({label_prefix ~ var(setting): 'coalesce(' ~ column ~ operator ~ var(setting) ~ ', false)'}) %}
    {% endfor %}
    {{ return(cuts) }}
{% endmacro %}

{# Return a SQL condition on `probability` and `is_tail` that is true if a star counts as a member of its cluster. #}
{% macro is_member() -%}
    (probability >= {{ adapter.get_threshold('MEMBER_PROBABILITY') }} and not is_tail)
{%- endmacro %}
