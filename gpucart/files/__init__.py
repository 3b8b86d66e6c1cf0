"""Data files: from bytes to cells, from cells to typed columns, and back.

`delimited`, `workbook` and `parquet` give a file's cells, and `data_file` names and numbers them.
`fields` types a column, by the rule in `table.text`. `matching` reads new rows as a model knows
them, and `output` writes rows.
"""
