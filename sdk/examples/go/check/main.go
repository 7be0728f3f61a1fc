// Check asks the service that owns orders about one: check ORDER_ID COMMIT_TOKEN
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	pb "example.com/shop/aftercommitv1"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: check ORDER_ID COMMIT_TOKEN")
	}
	// Off loopback, use credentials.NewTLS.
	conn, err := grpc.NewClient(os.Getenv("OWNER_ADDRESS"),
		grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+os.Getenv("OWNER_TOKEN"))
	response, err := pb.NewOwnerClient(conn).Check(ctx, &pb.CheckRequest{
		Entity:  "order",
		Lookups: []*pb.Lookup{{Id: os.Args[1], CommitToken: os.Args[2]}},
		WaitMs:  2000,
	})
	if err != nil {
		log.Fatal(err)
	}
	answer := response.Answers[0]
	fmt.Println(answer.Presence, answer.Columns["status"])
}
