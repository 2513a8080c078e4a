import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import org.apache.arrow.flight.Action;
import org.apache.arrow.flight.CallOption;
import org.apache.arrow.flight.FlightClient;
import org.apache.arrow.flight.FlightDescriptor;
import org.apache.arrow.flight.FlightGrpcUtils;
import org.apache.arrow.flight.FlightStream;
import org.apache.arrow.flight.Location;
import org.apache.arrow.flight.PutResult;
import org.apache.arrow.flight.SyncPutListener;
import org.apache.arrow.flight.Ticket;
import org.apache.arrow.flight.auth2.BasicAuthCredentialWriter;
import org.apache.arrow.flight.auth2.ClientBearerHeaderHandler;
import org.apache.arrow.flight.auth2.ClientIncomingAuthHeaderMiddleware;
import org.apache.arrow.flight.client.ClientCookieMiddleware;
import org.apache.arrow.flight.grpc.CredentialCallOption;
import org.apache.arrow.flight.grpc.NettyClientBuilder;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.ipc.ArrowStreamReader;
import org.apache.arrow.vector.ipc.ArrowStreamWriter;

/**
 * Arrow Java's Flight client, set up as the JDBC driver sets it up: with cookies, a user agent and
 * a handshake. Messages go in and out as bytes, and rows as IPC streams.
 */
public final class FlightCalls {
  private final BufferAllocator allocator = new RootAllocator();
  private final FlightClient client;
  private final CallOption login;

  public FlightCalls(String url, String userAgent, String user, String password) throws Exception {
    var tokens = new ClientIncomingAuthHeaderMiddleware.Factory(new ClientBearerHeaderHandler());
    var builder = new NettyClientBuilder(allocator, new Location(url));
    builder.intercept(tokens).intercept(new ClientCookieMiddleware.Factory());
    var channel = builder.build().userAgent(userAgent).build();
    client = FlightGrpcUtils.createFlightClient(allocator, channel, builder.middleware());
    client.handshake(new CredentialCallOption(new BasicAuthCredentialWriter(user, password)));
    login = tokens.getCredentialCallOption();
  }

  public byte[][] doAction(String type, byte[] body) {
    var results = new ArrayList<byte[]>();
    client
        .doAction(new Action(type, body), login)
        .forEachRemaining(result -> results.add(result.getBody()));
    return results.toArray(byte[][]::new);
  }

  public byte[] getFlightInfo(byte[] command) {
    ByteBuffer info = client.getInfo(FlightDescriptor.command(command), login).serialize();
    var bytes = new byte[info.remaining()];
    info.get(bytes);
    return bytes;
  }

  /** Drops the stream once it has given {@code enoughRows}. */
  public byte[] doGet(byte[] ticket, long enoughRows) throws Exception {
    var ipc = new ByteArrayOutputStream();
    try (FlightStream stream = client.getStream(new Ticket(ticket), login);
        var writer = new ArrowStreamWriter(stream.getRoot(), null, ipc)) {
      writer.start();
      long rows = 0;
      while (rows < enoughRows && stream.next()) {
        rows += stream.getRoot().getRowCount();
        writer.writeBatch();
      }
    }
    return ipc.toByteArray();
  }

  /** Returns the metadata of the server's reply. */
  public byte[] doPut(byte[] command, byte[] ipc) throws Exception {
    try (var rows = new ArrowStreamReader(new ByteArrayInputStream(ipc), allocator);
        var replies = new SyncPutListener()) {
      var descriptor = FlightDescriptor.command(command);
      var upload = client.startPut(descriptor, rows.getVectorSchemaRoot(), replies, login);
      while (rows.loadNextBatch()) {
        upload.putNext();
      }
      upload.completed();
      upload.getResult();
      try (PutResult reply = replies.read()) {
        var metadata = reply.getApplicationMetadata();
        var bytes = new byte[(int) metadata.readableBytes()];
        metadata.readBytes(bytes);
        return bytes;
      }
    }
  }

  public void close() throws InterruptedException {
    client.close();
  }
}
