"""What people write in place of this product: read the file, and replace a table with it."""

import sys

import pandas
from sqlalchemy import create_engine

path, url = sys.argv[1:]
text_columns = {"Артикул": str}
is_csv = path.endswith(".csv")
frame = pandas.read_csv(path, sep=";", dtype=text_columns) if is_csv else pandas.read_excel(path, dtype=text_columns)
engine = create_engine(url.replace("postgresql://", "postgresql+psycopg2://"))
frame.to_sql("price_list", engine, if_exists="replace", index=False)
