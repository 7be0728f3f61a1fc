import argparse

from stack.servers import Stack

parser = argparse.ArgumentParser("./run stack", description="A throwaway PostgreSQL and Apache Kafka.")
parser.add_argument("action", choices=["up", "down"], help="down also removes the servers' data")
parser.add_argument("folder", metavar="DIR", help="where the servers keep their data and logs")
parser.add_argument("--light", action="store_true", help="no fsync and a small JVM: not for benchmarks")
arguments = parser.parse_args()

if arguments.action == "up":
    stack = Stack.up(arguments.folder, arguments.light, detach=True)
    print(f"export AFTERCOMMIT_DATABASE_URL={stack.database_url}")
    print(f"export AFTERCOMMIT_KAFKA_BROKERS={stack.kafka.brokers}")
elif Stack.exists(arguments.folder):
    Stack(arguments.folder).down()
