package example.orders;

import java.util.Map;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.util.backoff.ExponentialBackOff;

@SpringBootApplication
public class Application {
    public static void main(String[] arguments) {
        SpringApplication.run(Application.class, arguments);
    }

    /** Retries without end. Spring's default drops a record after ten quick attempts. */
    @Bean
    DefaultErrorHandler errorHandler() {
        var handler = new DefaultErrorHandler(new ExponentialBackOff(500, 2));
        handler.setClassifications(Map.of(), true);
        return handler;
    }
}
