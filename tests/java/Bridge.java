import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonNull;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import com.google.gson.JsonPrimitive;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.Array;
import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.Comparator;
import java.util.List;

/**
 * Calls Java on behalf of Python: one JSON request a line in, one reply a line out.
 *
 * <p>A request is {@code {"target": value, "method": name, "arguments": [value...]}}, where the
 * method {@code new} is a constructor. A reply is {@code {"value": value}} or {@code {"error":
 * text}}. A value is plain JSON, {@code {"bytes": base64}}, {@code {"class": name}} or {@code
 * {"object": number}}.
 */
public final class Bridge {
  private static final Object MISMATCH = new Object();

  private final List<Object> objects = new ArrayList<>();

  public static void main(String[] arguments) throws Exception {
    var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    var replies = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    System.setOut(System.err);

    var bridge = new Bridge();
    for (String line; (line = requests.readLine()) != null; ) {
      replies.println(bridge.answer(JsonParser.parseString(line).getAsJsonObject()));
    }
    System.exit(0);
  }

  private JsonObject answer(JsonObject request) throws ReflectiveOperationException {
    var reply = new JsonObject();
    try {
      reply.add("value", toJson(call(request)));
    } catch (InvocationTargetException thrown) {
      var causes = new ArrayList<String>();
      for (Throwable cause = thrown.getCause(); cause != null; cause = cause.getCause()) {
        causes.add(cause.toString());
      }
      reply.addProperty("error", String.join("\ncaused by ", causes));
    } catch (NoSuchMethodException missing) {
      reply.addProperty("error", missing.toString());
    }
    return reply;
  }

  private Object call(JsonObject request) throws ReflectiveOperationException {
    JsonObject target = request.getAsJsonObject("target");
    Object receiver = target.has("object") ? fromJson(target, Object.class) : null;
    Class<?> type =
        receiver != null ? receiver.getClass() : Class.forName(target.get("class").getAsString());
    String name = request.get("method").getAsString();
    JsonArray given = request.getAsJsonArray("arguments");

    for (Executable overload : overloads(type, name)) {
      Object[] arguments = fit(given, overload.getParameterTypes());
      if (arguments != null && overload.trySetAccessible()) {
        return overload instanceof Method method
            ? method.invoke(receiver, arguments)
            : ((Constructor<?>) overload).newInstance(arguments);
      }
    }
    throw new NoSuchMethodException(type.getName() + "." + name + given);
  }

  /** Sorted, because reflection promises no order and the first that fits is called. */
  private static List<Executable> overloads(Class<?> type, String name) {
    boolean constructs = name.equals("new");
    Executable[] all = constructs ? type.getConstructors() : type.getMethods();
    return Arrays.stream(all)
        .filter(candidate -> constructs || candidate.getName().equals(name))
        .sorted(Comparator.comparing(Executable::toString))
        .toList();
  }

  /** The arguments as those types, or null if they are not of them. */
  private Object[] fit(JsonArray given, Class<?>[] types) throws ClassNotFoundException {
    if (given.size() != types.length) {
      return null;
    }
    var arguments = new Object[types.length];
    for (int i = 0; i < types.length; i++) {
      arguments[i] = fromJson(given.get(i), types[i]);
      if (arguments[i] == MISMATCH) {
        return null;
      }
    }
    return arguments;
  }

  private Object fromJson(JsonElement json, Class<?> type) throws ClassNotFoundException {
    if (json.isJsonNull()) {
      return type.isPrimitive() ? MISMATCH : null;
    }
    if (json instanceof JsonPrimitive primitive && primitive.isNumber()) {
      return switch (type.getName()) {
        case "byte" -> json.getAsByte();
        case "short" -> json.getAsShort();
        case "int" -> json.getAsInt();
        case "long" -> json.getAsLong();
        case "float" -> json.getAsFloat();
        case "double" -> json.getAsDouble();
        default -> MISMATCH;
      };
    }
    if (json instanceof JsonPrimitive primitive && primitive.isBoolean()) {
      return type == boolean.class ? json.getAsBoolean() : MISMATCH;
    }
    Object value;
    if (json instanceof JsonArray texts) {
      value = texts.asList().stream().map(JsonElement::getAsString).toArray(String[]::new);
    } else if (!(json instanceof JsonObject tagged)) {
      value = json.getAsString();
    } else if (tagged.has("object")) {
      value = objects.get(tagged.get("object").getAsInt());
    } else if (tagged.has("bytes")) {
      value = Base64.getDecoder().decode(tagged.get("bytes").getAsString());
    } else {
      value = Class.forName(tagged.get("class").getAsString());
    }
    return type.isInstance(value) ? value : MISMATCH;
  }

  private JsonElement toJson(Object value) {
    if (value == null) {
      return JsonNull.INSTANCE;
    }
    if (value instanceof String text) {
      return new JsonPrimitive(text);
    }
    if (value instanceof Boolean truth) {
      return new JsonPrimitive(truth);
    }
    if (value instanceof Number number && value.getClass().getPackageName().equals("java.lang")) {
      return new JsonPrimitive(number);
    }
    var tagged = new JsonObject();
    if (value instanceof byte[] bytes) {
      tagged.addProperty("bytes", Base64.getEncoder().encodeToString(bytes));
    } else if (value.getClass().isArray()) {
      var items = new JsonArray();
      for (int i = 0; i < Array.getLength(value); i++) {
        items.add(toJson(Array.get(value, i)));
      }
      return items;
    } else {
      tagged.addProperty("object", objects.size());
      tagged.addProperty("class", value.getClass().getName());
      objects.add(value);
    }
    return tagged;
  }
}
