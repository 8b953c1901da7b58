{#
    Select the parallax layers of the tiling, with one row per layer. A layer reads the stars with a parallax of at
    least `min_read_parallax_mas`, and owns those from `min_parallax_mas` to `max_parallax_mas`.

    Tiles are squares on the six faces of a cube, bisected `level` times, and level -1 is the whole sky. A cube has no
    pole and no discontinuity. A nearby cluster requires a wider margin than a small tile of dense sky can have, so the
    sky is tiled separately for each layer, and each nearer layer has fewer stars. `margin_deg` is 20 pc at the layer's
    nearest distance. A layer reads stars well below `min_parallax_mas`, so that a cluster at that boundary keeps the
    members that their parallax errors move across it.
#}
{% macro select_search_layers() -%}
    select * from values
    (0, -1e9d, -1e9d, 1d, 1.2d),
    (1, 0.6d, 1d, 3d, 3.5d),
    (2, 2.1d, 3d, 9d, 10d),
    (3, 6.3d, 9d, 1e9d, 25d)
    as layers (layer, min_read_parallax_mas, min_parallax_mas, max_parallax_mas, margin_deg)
{%- endmacro %}

{#
    Return the maximum tile level. Tiles at this level are under 0.1 degrees wide, and their indices i and j still fit
    in four digits each of `tile_id`.
#}
{% macro get_max_tile_level() %}{{ return(10) }}{% endmacro %}

{#
    Return a SQL expression that packs the column `layer` and the SQL expressions `level`, `face`, `i` and `j` into the
    decimal digits of one bigint.
#}
{% macro compute_tile_id(level='level', face='face', i='i', j='j') -%}
    ((bigint(layer) * 100 + {{ level }} + 1) * 10 + {{ face }}) * 100000000 + {{ i }} * 10000 + {{ j }}
{%- endmacro %}

{#
    Select one row per star of the relation `stars` and tile that contains it, margin included. `grids` is a relation of
    layers, each with a level and a face. The result adds `tile_id`, and `is_inside`, which is false in the margin.

    On a face, w is the component of a star's unit vector along the face's normal, and u and v are the other two. The
    angles a and b are within 45 degrees of the face's centre, unless the star is in the margin. A displacement on the
    sky changes a by that displacement divided by cos(latitude), so the margin is divided by hypot(u, w).
#}
{% macro assign_stars_to_tiles(stars, grids) -%}
    {%- set axes = compute_sky_axes() -%}
    select
        *,
        {{ compute_tile_id() }} as tile_id,
        level < 0 or (i = floor(a / tile_size_deg) and j = floor(b / tile_size_deg)) as is_inside
    from (
        select
            *,
            90 / pow(2, level) as tile_size_deg,
            {% for name, component in (('a', 'u'), ('b', 'v')) %}
                45 + degrees(atan2({{ component }}, w)) as {{ name }},
                least(margin_deg / greatest(hypot({{ component }}, w), 0.1d), tile_size_deg / 2)
                    as pad_{{ name }}{{ ',' if not loop.last }}
            {% endfor %}
        from (
            select /*+ broadcast(grids) */
                *,
                {% for name in ('w', 'u', 'v') %}
                    case (face + {{ loop.index0 }}) % 3
                        {% for axis in axes %}when {{ loop.index0 }} then unit_{{ axis }} {% endfor %}
                    end * if(face < 3, 1, -1) as {{ name }}{{ ',' if not loop.last }}
                {% endfor %}
            from (
                select *{% for axis in axes %}, {{ axes[axis].radial }} as unit_{{ axis }}{% endfor %} from {{ stars }}
            ) as stars
            inner join {{ grids }} as grids on stars.parallax_mas >= grids.min_read_parallax_mas
        )
        where level < 0 or w > 0
    )
    {% for index, name in (('i', 'a'), ('j', 'b')) %}
        lateral view explode(if(
            level < 0,
            array(0L),
            sequence(
                floor(({{ name }} - pad_{{ name }}) / tile_size_deg),
                floor(({{ name }} + pad_{{ name }}) / tile_size_deg)
            )
        )) as {{ index }}
    {% endfor %}
    where least(i, j) >= 0 and greatest(i, j) < pow(2, level)
{%- endmacro %}
