"""BiLSTM-DP: real trips, released under geo-indistinguishability."""
