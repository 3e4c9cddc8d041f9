"""Engines that run as a child process. .ci/warehouses installs MySQL and Trino."""

import getpass
import importlib.util
import os
import shutil
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from engines.base import Server, missing_package

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
INSTALLED = Path(os.environ.get("SQLENC_TEST_SERVERS") or CACHE / "sqlenc")


class MySQL(Server):
    name = "mysql"
    has_nan = has_infinity = False
    program = INSTALLED / "mysql" / "bin" / "mysqld"
    install_md5 = "install component 'file://component_classic_hashing'"

    @classmethod
    def missing(cls):
        return missing_package("pymysql") if cls.program.exists() else "mysqld (make test-warehouses)"

    def url(self, schema):
        return f"mysql+pymysql://root@127.0.0.1:{self.port}/{schema or ''}"

    def command(self):
        subprocess.run([self.program, *self._files(), "--initialize-insecure"], capture_output=True, check=True)
        return [*self._serve(), "--mysqlx=OFF"]

    def _files(self):
        return ["--no-defaults", f"--user={getpass.getuser()}", f"--datadir={self.home}/data"]

    def _serve(self):
        address = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.home}/socket"]
        hasty = ["--skip-log-bin", "--innodb-flush-log-at-trx-commit=0", "--innodb-file-per-table=0"]
        hasty += ["--innodb-doublewrite=0", "--innodb-flush-method=nosync"]
        # A zone other than UTC, and the default collation, which ignores case and accents.
        usual = ["--default-time-zone=+05:30", "--character-set-server=utf8mb4"]
        return [self.program, *self._files(), *address, *hasty, *usual, f"--pid-file={self.home}/pid"]

    def start(self):
        super().start()
        try:
            self.administer("select md5('')")
        except sa.exc.DBAPIError:
            self.administer(self.install_md5)

    def column_type(self, arrow_type):
        return mysql.DATETIME(fsp=6) if pa.types.is_timestamp(arrow_type) else super().column_type(arrow_type)


class MariaDB(MySQL):
    name = "mariadb"
    program = shutil.which("mariadbd") or shutil.which("mariadbd", path="/usr/sbin")

    @classmethod
    def missing(cls):
        return missing_package("pymysql") if cls.program else "mariadbd (apt-get install mariadb-server)"

    def command(self):
        install = ["mariadb-install-db", *self._files(), "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(install, capture_output=True, check=True)
        return [*self._serve(), "--debug-no-sync"]


class Trino(Server):
    name = "trino"
    keeps_case = False
    cascade = "cascade"
    server = INSTALLED / "trino" / "opt" / "trino-server"

    @classmethod
    def missing(cls):
        return missing_package("trino") if cls.server.exists() else "trino-server (make test-warehouses)"

    def url(self, schema):
        return f"trino://tester@127.0.0.1:{self.port}/memory/{schema or 'default'}"

    def command(self):
        (self.home / "etc" / "catalog").mkdir(parents=True)
        for catalog in ("memory", "elsewhere"):
            (self.home / "etc" / "catalog" / f"{catalog}.properties").write_text("connector.name=memory\n")
        (self.home / "plugin").mkdir()
        (self.home / "plugin" / "memory").symlink_to(self.server / "plugin" / "memory")
        settings = {
            "coordinator": "true",
            "node-scheduler.include-coordinator": "true",
            "node.environment": "test",
            "node.bind-ip": "127.0.0.1",
            "node.internal-address": "127.0.0.1",
            "http-server.http.port": self.port,
            "http-server.log.enabled": "false",
            "discovery.uri": f"http://127.0.0.1:{self.port}",
            "plugin.dir": self.home / "plugin",
            "task.concurrency": 1,
            "query.max-history": 10,
            "query.min-expire-age": "10s",
        }
        (self.home / "etc" / "config.properties").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
        java = [INSTALLED / "trino" / "bin" / "java", "-Xmx3G", "-XX:TieredStopAtLevel=1"]
        java += ["-XX:ReservedCodeCacheSize=512M", "-Djdk.attach.allowAttachSelf=true"]
        return [
            *java,
            "-Dconfig=etc/config.properties",
            "-cp",
            self.server / "lib" / "*",
            "io.trino.server.TrinoServer",
        ]

    def drop_database(self):
        """The memory connector cannot drop a schema that has tables; they go when the server stops."""

    def column_type(self, arrow_type):
        from trino.sqlalchemy.datatype import TIMESTAMP

        if pa.types.is_timestamp(arrow_type):
            return TIMESTAMP(6, timezone=arrow_type.tz is not None)
        return super().column_type(arrow_type)

    def insert(self, connection, created, rows):
        for start in range(0, len(rows), 500):
            connection.execute(created.insert().values(rows[start : start + 500]))


class Spark(Server):
    """Spark's Thrift server."""

    name = "spark"
    cascade = "cascade"

    @classmethod
    def missing(cls):
        return missing_package("pyspark", "pyhive", "thrift") if shutil.which("java") else "Java 17"

    @staticmethod
    def settings(home):
        """For small data on one core, in a zone other than UTC."""
        return {
            "spark.master": "local[1]",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.memory": "3g",
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=512M -XX:+UseSerialGC",
            "spark.buffer.pageSize": "1m",  # by default, each of a query's many small joins takes up to 64 MB
            "spark.ui.enabled": "false",
            "spark.local.dir": f"{home}/local",
            "spark.sql.warehouse.dir": f"{home}/warehouse",
            "spark.sql.catalogImplementation": "in-memory",
            "spark.sql.session.timeZone": "America/New_York",
            "spark.sql.shuffle.partitions": "1",
            "spark.sql.adaptive.enabled": "false",
            "spark.sql.codegen.wholeStage": "false",
            "spark.sql.codegen.factoryMode": "NO_CODEGEN",
            "spark.sql.ui.explainMode": "simple",
            "spark.sql.ui.retainedExecutions": "1",
            "spark.hadoop.fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
        }

    def url(self, schema):
        return f"hive://127.0.0.1:{self.port}/{schema or 'default'}?auth=NOSASL"

    def command(self):
        spark = Path(importlib.util.find_spec("pyspark").origin).parent
        hive = {"thrift.bind.host": "127.0.0.1", "thrift.port": self.port, "authentication": "NOSASL"}
        hive |= {"enable.doAs": "false", "logging.operation.enabled": "false"}
        return [
            *("env", f"SPARK_HOME={spark}", "SPARK_LOCAL_IP=127.0.0.1", spark / "bin" / "spark-submit"),
            *(f"--conf={name}={value}" for name, value in self.settings(self.home).items()),
            *("--class", "org.apache.spark.sql.hive.thriftserver.HiveThriftServer2", "spark-internal"),
            *(part for name, value in hive.items() for part in ("--hiveconf", f"hive.server2.{name}={value}")),
        ]

    def quote(self, name):
        return "`" + name.replace("`", "``") + "`"

    def query(self, sql):
        with self.sqlalchemy.connect() as connection:
            connection.execution_options(hive_raw_colnames=True)
            return self.rows(connection, sql)

    def tables(self):
        return sorted(self.query("show tables")["tableName"])

    def _create(self, name, table):
        pq.write_table(table, path := self.home / f"{self.new_name()}.parquet", coerce_timestamps="us")
        self.query(f"create table {self.quote(name)} using parquet as select * from parquet.`{path}`")
