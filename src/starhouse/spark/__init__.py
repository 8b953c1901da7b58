"""The Spark session and its catalog, Java, Delta's JARs and the share of the machine."""
