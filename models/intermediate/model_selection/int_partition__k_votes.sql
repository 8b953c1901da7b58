{{ compute_k_votes(ref('int_partition__validity_indices')) }}
