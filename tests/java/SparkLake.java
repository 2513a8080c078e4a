import java.io.IOException;
import java.util.Arrays;
import java.util.UUID;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.MetricsConfig;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.SingleValueParser;
import org.apache.iceberg.Table;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.io.FileWriter;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.parquet.ParquetUtil;
import org.apache.iceberg.spark.Spark3Util;
import org.apache.iceberg.spark.SparkSchemaUtil;
import org.apache.iceberg.spark.data.SparkParquetWriters;
import org.apache.iceberg.types.Types;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;

/** Spark SQL, and the Iceberg commits that it has no statement for. Called through Bridge. */
public final class SparkLake {
  /** Writes no checksum files, and leaves permissions alone. */
  public static final class LocalFiles extends RawLocalFileSystem {
    @Override
    public String getScheme() {
      return "file";
    }

    @Override
    public void setPermission(Path path, FsPermission permission) {}
  }

  private final SparkSession spark;

  /** Each setting is {@code key=value}. */
  public SparkLake(String[] settings) {
    var builder = SparkSession.builder();
    for (String setting : settings) {
      String[] pair = setting.split("=", 2);
      builder.config(pair[0], pair[1]);
    }
    spark = builder.getOrCreate();
  }

  public void run(String statement) {
    spark.sql(statement).collectAsList();
  }

  /** Writes the result of a query into a folder, as one Parquet file. */
  public void export(String query, String folder) {
    spark.sql(query).coalesce(1).write().mode("overwrite").parquet(folder);
  }

  /** Gives a name to an Iceberg table that is in no catalog. */
  public void createView(String view, String location, String[] columns) {
    spark.read().format("iceberg").load(location).selectExpr(columns).createOrReplaceTempView(view);
  }

  /** The table in Iceberg's own API. */
  public Table table(String name) throws Exception {
    return Spark3Util.loadIcebergTable(spark, name);
  }

  public void addColumn(Table table, String name, String type) {
    table.updateSchema().addColumn(name, Types.fromTypeName(type)).commit();
  }

  /** Adds a column, or a field of {@code parent}, whose default is given in Iceberg's JSON. */
  public void addWithDefault(Table table, String parent, String name, String type, String json) {
    var primitive = Types.fromPrimitiveString(type);
    var value = Expressions.lit(SingleValueParser.fromJson(primitive, json));
    table.updateSchema().addColumn(parent, name, primitive, value).commit();
  }

  /**
   * Writes the rows of a query, which has every column or only the keys, in the table's order.
   *
   * @param partition a path such as {@code region=north}, or null for every partition
   */
  public DeleteFile equalityDeletes(Table table, String[] keys, String query, String partition)
      throws IOException {
    Schema all = table.schema();
    boolean hasWholeRows = spark.sql(query).columns().length > keys.length;
    Schema schema = hasWholeRows ? all : all.select(keys);
    var ids = Arrays.stream(keys).map(key -> schema.findField(key).fieldId()).toList();
    PartitionSpec spec = partition == null ? unpartitionedSpec(table) : table.spec();
    var type = SparkSchemaUtil.convert(schema);
    var writer =
        Parquet.writeDeletes(newFile(table))
            .createWriterFunc(message -> SparkParquetWriters.buildWriter(type, message))
            .rowSchema(schema)
            .equalityFieldIds(ids)
            .withSpec(spec)
            .withPartition(partition == null ? null : DataFiles.data(spec, partition))
            .<InternalRow>buildEqualityWriter();
    fill(writer, query);
    return writer.toDeleteFile();
  }

  /** Writes the rows of a query for an unpartitioned table. */
  public DataFile dataFile(Table table, String query) throws IOException {
    var type = SparkSchemaUtil.convert(table.schema());
    var writer =
        Parquet.writeData(newFile(table))
            .forTable(table)
            .createWriterFunc(message -> SparkParquetWriters.buildWriter(type, message))
            .<InternalRow>build();
    fill(writer, query);
    return writer.toDataFile();
  }

  /** Commits a Parquet file of an unpartitioned table, with the bounds that its footer has. */
  public void append(Table table, String location) {
    var file = table.io().newInputFile(location);
    var metrics = ParquetUtil.fileMetrics(file, MetricsConfig.forTable(table));
    var entry = DataFiles.builder(table.spec()).withInputFile(file).withMetrics(metrics).build();
    table.newAppend().appendFile(entry).commit();
  }

  private void fill(FileWriter<InternalRow, ?> writer, String query) throws IOException {
    try (writer) {
      for (InternalRow row : spark.sql(query).queryExecution().executedPlan().executeCollect()) {
        writer.write(row);
      }
    }
  }

  private static OutputFile newFile(Table table) {
    String name = UUID.randomUUID() + ".parquet";
    return table.io().newOutputFile(table.locationProvider().newDataLocation(name));
  }

  private static PartitionSpec unpartitionedSpec(Table table) {
    return table.specs().values().stream()
        .filter(PartitionSpec::isUnpartitioned)
        .findAny()
        .orElseThrow(() -> new IllegalStateException("the table was never unpartitioned"));
  }
}
