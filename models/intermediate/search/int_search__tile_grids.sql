-- A tile is split while it contains more than search_tile_stars stars, margin included. A child's margin lies within
-- its parent's, so the split tiles form a tree, whose leaves are the tiles to search.
{#-
    Stars are counted on a sample with this many stars per full tile. The counts are accurate to 5%, and the cost per
    tile does not depend on search_tile_stars.
#}
{%- set sampled_per_tile = 400 %}

with layers as (

    {{ select_search_layers() }}

),

sampled_stars as (

    select
        ra_deg,
        dec_deg,
        parallax_mas
    from {{ ref('int_search__stars') }}
    where pmod(xxhash64(source_id), {{ var('search_tile_stars') }}) < {{ sampled_per_tile }}

),

all_grids as (

    select *
    from layers
        lateral view explode(sequence(-1, {{ get_max_tile_level() - 1 }})) as level
        lateral view explode(if(level < 0, array(0), sequence(0, 5))) as face

),

oversized_tiles as (

    select
        layer,
        level,
        face,
        i,
        j
    from ({{ assign_stars_to_tiles('sampled_stars', 'all_grids') }})
    group by layer, level, face, i, j
    having count(*) > {{ sampled_per_tile }}

),

-- The leaves are the root and the children of oversized tiles (sign 1), minus the oversized tiles (sign -1). child = -1
-- denotes the oversized tile, and child >= 0 its children. The whole sky has seven children: the six faces and (child =
-- 6) the whole sky of the next layer. A layer that fits in one tile requires no margin, so the nearer layers are then
-- not searched.
signed_tiles as (

    select
        layer + int(child = 6) as layer,
        level + int(child between 0 and 5) as level,
        if(level < 0 and child between 0 and 5, child, face) as face,
        if(level < 0 or child < 0, i, 2 * i + child % 2) as i,
        if(level < 0 or child < 0, j, 2 * j + child div 2) as j,
        if(child < 0, -1, 1) as sign
    from oversized_tiles
        lateral view explode(sequence(-1, if(level < 0, 6, 3))) as child
    union all
    select
        0 as layer,
        -1 as level,
        0 as face,
        0 as i,
        0 as j,
        1 as sign

),

leaf_tiles as (

    select
        layer,
        level,
        face,
        array_except(
            collect_list(if(sign > 0, {{ compute_tile_id() }}, null)),
            collect_list(if(sign < 0, {{ compute_tile_id() }}, null))
        ) as tile_ids
    from signed_tiles
    group by layer, level, face

)

select /*+ broadcast(layers) */
    layers.*,
    leaf_tiles.level,
    leaf_tiles.face,
    leaf_tiles.tile_ids
from leaf_tiles
inner join layers on leaf_tiles.layer = layers.layer
where size(leaf_tiles.tile_ids) > 0
