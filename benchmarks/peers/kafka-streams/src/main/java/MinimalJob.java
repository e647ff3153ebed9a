import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Objects;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.processor.api.FixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyProcessorContext;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/**
 * The minimal job on Kafka Streams, exactly once.
 *
 * <p>Arguments: broker, name (the topics are NAME.events and NAME.rows), state directory.
 */
public final class MinimalJob implements FixedKeyProcessor<String, byte[], String> {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final String STORE = "objects";

  private FixedKeyProcessorContext<String, String> context;
  private KeyValueStore<String, String> store;

  @Override
  public void init(FixedKeyProcessorContext<String, String> context) {
    this.context = context;
    store = context.getStateStore(STORE);
  }

  @Override
  public void process(FixedKeyRecord<String, byte[]> record) {
    ArrayNode fields = fields(record.value());
    String text = fields == null ? null : fields.toString();
    if (Objects.equals(text, store.get(record.key()))) {
      return;
    }
    store.put(record.key(), text);
    context.forward(record.withValue(JSON.createObjectNode().put("object", record.key()).set("fields", fields).toString()));
  }

  /** Null for a delete. */
  private static ArrayNode fields(byte[] value) {
    try {
      JsonNode event = JSON.readTree(value);
      if ("DELETED".equals(event.path("type").textValue())) {
        return null;
      }
      JsonNode item = event.path("object");
      return JSON.createArrayNode()
          .add(item.path("metadata").path("annotations").path("katalyst.kubewharf.io/qos_level").textValue())
          .add(item.path("spec").path("nodeName").textValue())
          .add(item.path("status").path("phase").textValue());
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  public static void main(String[] args) {
    String name = args[1];
    Properties settings = new Properties();
    settings.put("bootstrap.servers", args[0]);
    settings.put("application.id", name);
    settings.put("state.dir", args[2]);
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("consumer.max.partition.fetch.bytes", 8 << 20);
    settings.put("producer.batch.size", 256 << 10);
    settings.put("producer.compression.type", "lz4");

    StreamsBuilder builder = new StreamsBuilder();
    // In memory, like kubeverdict's tables; the cache sends the changelog only a key's last write in each commit.
    builder.addStateStore(
        Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore(STORE), Serdes.String(), Serdes.String())
            .withCachingEnabled());
    builder
        .stream(name + ".events", Consumed.with(Serdes.String(), Serdes.ByteArray()))
        .processValues(MinimalJob::new, STORE)
        .to(name + ".rows", Produced.with(Serdes.String(), Serdes.String()));

    KafkaStreams streams = new KafkaStreams(builder.build(), settings);
    Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
    streams.start();
  }
}
