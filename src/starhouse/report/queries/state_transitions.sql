select * from {{ ref('traffic_generator') }}
where greatest(from_state, to_state) <= {{ max_states }}
