{{ compute_k_votes(ref('validity_indices')) }}
