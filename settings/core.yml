study:
  description: The schema to build. By default the first file's stem, or `sample`.
  type: [string, "null"]
config:
  description: A YAML file of settings, or the name of a preset. Settings that are passed directly override it.
  type: [string, "null"]
dataset:
  description: The raw table to read. By default the study's name.
  type: [string, "null"]
input_query:
  description: A query in Spark SQL, or a table's name, whose rows are the study's input instead of files.
  type: [string, "null"]
  format: sql
input_model:
  description: A dbt model or seed of your own, which is built first and whose rows are the study's input.
  type: [string, "null"]
  pattern: "^[A-Za-z_][A-Za-z0-9_]*$"
steps:
  description: The steps to build. By default `partition`, and `search` too for a Gaia catalogue.
  type: [array, "null"]
  items: {enum: [partition, search, classify, bandwidth]}
  minItems: 1
seed:
  description: The seed of every random number generator.
  type: integer
  minimum: 0
  maximum: 2147483647
id_column:
  description: The column that identifies each row, as `point_id`. By default `source_id` if it is unique, or the row number.
  type: [string, "null"]
label_column:
  description: The column of known labels. It may have nulls.
  type: [string, "null"]
evidence:
  description: Known labels for some rows, as a file or a loaded dataset with the columns `group,id` or `GRUPO,ID`.
  type: [string, "null"]
  format: dataset
max_parallax_error:
  description: The exclusive upper limit on the relative parallax error of partitioned stars. Null disables the cut.
  type: [number, "null"]
  exclusiveMinimum: 0
where:
  description: A SQL condition on the dataset's columns. Rows that fail it are cut, and counted in `filter_funnel`.
  type: [string, "null"]
  format: sql
release:
  description: The Gaia release of files that do not state one. DR1, DR2, EDR3, DR3 or DR4, case-insensitive.
  type: [string, "null"]
  pattern: "^([dD][rR][1-4]|[eE][dD][rR]3)$"
expectations:
  description: A directory of Great Expectations suites, which replace the bundled ones of the same name.
  type: [string, "null"]
catalog_schema:
  description: A schema of the session's own catalog, or catalog.schema, in which the study's marts are registered.
  type: [string, "null"]
  pattern: "^\\w+(\\.\\w+)?$"
cores:
  description: The number of cores for Spark. By default STARHOUSE_CORES, or all that CPU affinity and cgroups allow.
  type: [integer, "null"]
  minimum: 1
memory:
  description: The driver's maximum heap, such as `4g`. By default STARHOUSE_MEMORY, or two fifths of what cgroups allow.
  type: [string, "null"]
  pattern: "^[0-9]+[mMgG][bB]?$"
scratch:
  description: The directory for Spark's spill files. By default STARHOUSE_SCRATCH, or the system's temporary directory.
  type: [string, "null"]
jars:
  description: A directory of Delta's JARs, for a machine with no network. By default STARHOUSE_JARS, or the cache.
  type: [string, "null"]
