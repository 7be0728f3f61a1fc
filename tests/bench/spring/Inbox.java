import static java.nio.charset.StandardCharsets.UTF_8;

import com.zaxxer.hikari.HikariDataSource;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.listener.BatchMessageListener;
import org.springframework.kafka.listener.ConcurrentMessageListenerContainer;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.MessageListener;
import org.springframework.transaction.support.TransactionTemplate;

/**
 * Spring Kafka with a JDBC inbox. So that one warm JVM serves every run, a line of input starts a run
 * ("record|batch BROKERS TOPIC GROUP THREADS MAX_POLL_RECORDS JDBC_URL") and the next line ends it.
 */
public class Inbox {
    static String id(ConsumerRecord<String, String> record) {
        return new String(record.headers().lastHeader("ce_id").value(), UTF_8);
    }

    static void handleOne(JdbcTemplate jdbc, String group, ConsumerRecord<String, String> record) {
        if (jdbc.update("insert into inbox values (?, ?) on conflict do nothing", group, id(record)) == 1) {
            jdbc.update("insert into effect (event_id, payload) values (?, ?)", id(record), record.value());
        }
    }

    static void handleAll(JdbcTemplate jdbc, String group, List<ConsumerRecord<String, String>> records) {
        var claimed = new HashSet<>(jdbc.queryForList(
                "insert into inbox select ?, unnest(?::text[]) on conflict do nothing returning event_id",
                String.class, group, records.stream().map(Inbox::id).toArray(String[]::new)));
        var fresh = records.stream().filter(record -> claimed.remove(id(record))).toList();
        jdbc.update("insert into effect (event_id, payload) select * from unnest(?::text[], ?::text[])",
                fresh.stream().map(Inbox::id).toArray(String[]::new),
                fresh.stream().map(ConsumerRecord::value).toArray(String[]::new));
    }

    static Object listener(String mode, String group, HikariDataSource pool) {
        var jdbc = new JdbcTemplate(pool);
        var transactions = new TransactionTemplate(new JdbcTransactionManager(pool));
        MessageListener<String, String> one =
                record -> transactions.executeWithoutResult(status -> handleOne(jdbc, group, record));
        BatchMessageListener<String, String> all =
                records -> transactions.executeWithoutResult(status -> handleAll(jdbc, group, records));
        return mode.equals("batch") ? all : one;
    }

    public static void main(String[] arguments) {
        var input = new Scanner(System.in);
        while (input.hasNext()) {
            String mode = input.next(), brokers = input.next(), topic = input.next(), group = input.next();
            int threads = input.nextInt(), maxPollRecords = input.nextInt();
            try (var pool = new HikariDataSource()) {
                pool.setJdbcUrl(input.next());
                Map<String, Object> settings = Map.of("bootstrap.servers", brokers, "group.id", group,
                        "auto.offset.reset", "earliest", "isolation.level", "read_committed",
                        "max.poll.records", maxPollRecords);
                var properties = new ContainerProperties(topic);
                properties.setMessageListener(listener(mode, group, pool));
                var container = new ConcurrentMessageListenerContainer<>(
                        new DefaultKafkaConsumerFactory<>(settings, StringDeserializer::new, StringDeserializer::new),
                        properties);
                container.setConcurrency(threads);
                container.start();
                input.next();
                container.stop();
            }
            System.out.println("ended " + group);
        }
    }
}
