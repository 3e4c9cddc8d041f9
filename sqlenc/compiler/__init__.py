"""From what encoders ask for to a plan of SQL statements. Nothing here touches a database or a file of data."""
