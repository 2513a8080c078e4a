import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URI;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.format.DateTimeFormatter;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;

/**
 * Has a broker check tokens as Amazon MSK does. A token is a URL presigned by Signature Version 4,
 * in base64url with no padding.
 *
 * <p>The JAAS options are {@code region}, and for each access key id its secret, followed by a
 * space and the session token if it has one.
 */
public final class MskTokenValidator implements AuthenticateCallbackHandler {
  private static final DateTimeFormatter TIME = DateTimeFormatter.ofPattern("yyyyMMdd'T'HHmmssX");

  private Map<String, ?> options;

  private record Token(String value, String principalName, long lifetimeMs, Long startTimeMs)
      implements OAuthBearerToken {
    @Override
    public Set<String> scope() {
      return Set.of();
    }
  }

  @Override
  public void configure(Map<String, ?> configs, String mechanism, List<AppConfigurationEntry> jaas) {
    options = jaas.get(0).getOptions();
  }

  @Override
  public void handle(Callback[] callbacks) {
    for (Callback callback : callbacks) {
      if (callback instanceof OAuthBearerValidatorCallback validation) {
        try {
          validation.token(check(validation.tokenValue()));
        } catch (GeneralSecurityException | RuntimeException refusal) {
          System.err.println("MSK token refused: " + refusal);
          validation.error("invalid_token", null, null);
        }
      }
    }
  }

  @Override
  public void close() {}

  private Token check(String token) throws GeneralSecurityException {
    expect("padding", false, token.contains("="));
    URI url = URI.create(new String(Base64.getUrlDecoder().decode(token), UTF_8));
    String host = "kafka." + options.get("region") + ".amazonaws.com";
    expect("address", "https://" + host + "/", url.toString().split("\\?")[0]);

    Map<String, String> query = new TreeMap<>();
    for (String pair : url.getRawQuery().split("&")) {
      String[] parts = pair.split("=", 2);
      query.put(parts[0], URLDecoder.decode(parts[1], UTF_8));
    }
    String signature = query.remove("X-Amz-Signature");
    query.remove("User-Agent"); // AWS's signers add it after signing.
    expect("action", "kafka-cluster:Connect", query.get("Action"));
    expect("algorithm", "AWS4-HMAC-SHA256", query.get("X-Amz-Algorithm"));
    expect("signed headers", "host", query.get("X-Amz-SignedHeaders"));

    String date = query.get("X-Amz-Date");
    Instant start = OffsetDateTime.parse(date, TIME).toInstant();
    Instant end = start.plusSeconds(Long.parseLong(query.get("X-Amz-Expires")));
    expect("validity", true, !start.isAfter(Instant.now()) && end.isAfter(Instant.now()));

    String[] credential = query.get("X-Amz-Credential").split("/", 2);
    String scope = date.substring(0, 8) + "/" + options.get("region") + "/kafka-cluster/aws4_request";
    expect("scope", scope, credential[1]);
    String[] secrets = ((String) options.get(credential[0])).split(" ");
    expect("session token", secrets.length > 1 ? secrets[1] : null, query.get("X-Amz-Security-Token"));

    String canonicalQuery =
        query.entrySet().stream()
            .map(pair -> pair.getKey() + "=" + URLEncoder.encode(pair.getValue(), UTF_8))
            .collect(Collectors.joining("&"));
    String request = String.join("\n", "GET", "/", canonicalQuery, "host:" + host, "", "host", sha256(""));
    byte[] key = ("AWS4" + secrets[0]).getBytes(UTF_8);
    for (String part : scope.split("/")) {
      key = hmac(key, part);
    }
    byte[] expected = hmac(key, String.join("\n", "AWS4-HMAC-SHA256", date, scope, sha256(request)));
    expect("signature", HexFormat.of().formatHex(expected), signature);
    return new Token(token, credential[0], end.toEpochMilli(), start.toEpochMilli());
  }

  private static void expect(String what, Object expected, Object found)
      throws GeneralSecurityException {
    if (!Objects.equals(expected, found)) {
      throw new GeneralSecurityException(what + " is " + found + ", not " + expected);
    }
  }

  private static String sha256(String text) throws GeneralSecurityException {
    return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(text.getBytes(UTF_8)));
  }

  private static byte[] hmac(byte[] key, String text) throws GeneralSecurityException {
    Mac mac = Mac.getInstance("HmacSHA256");
    mac.init(new SecretKeySpec(key, "HmacSHA256"));
    return mac.doFinal(text.getBytes(UTF_8));
  }
}
