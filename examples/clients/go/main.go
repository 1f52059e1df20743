// Places a workload on one cluster, and follows it until it is released, as docs/consumers.md advises.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	berthv1 "example.com/client/gen/berth/v1"
)

func main() {
	address := "127.0.0.1:50051"
	if len(os.Args) > 1 {
		address = os.Args[1]
	}
	if err := run(context.Background(), address); err != nil {
		log.Fatal(err)
	}
}

var errStale = errors.New("the replica cannot reach its store")

func run(ctx context.Context, address string) error {
	request := &berthv1.WatchDecisionsRequest{Name: "web"}
	err := connected(address, func(scheduler berthv1.SchedulerServiceClient) error {
		placed, err := place(ctx, scheduler)
		request.MinRevision = placed.GetRevision()
		return err
	})
	if err != nil {
		return err
	}
	for {
		err := connected(address, func(scheduler berthv1.SchedulerServiceClient) error {
			return follow(ctx, scheduler, request)
		})
		switch code := status.Code(err); {
		case err == nil:
			fmt.Println("web was released")
			return nil
		case code == codes.OutOfRange || code == codes.FailedPrecondition:
			// The cursor is pruned or foreign, so changes were missed. A new snapshot replaces them.
			request = &berthv1.WatchDecisionsRequest{Name: "web"}
		case code != codes.Unavailable && !errors.Is(err, errStale):
			return err
		}
		time.Sleep(time.Second)
	}
}

// connected gives each attempt a new connection, so that a load balancer can pick another replica.
func connected(address string, attempt func(berthv1.SchedulerServiceClient) error) error {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	return attempt(berthv1.NewSchedulerServiceClient(conn))
}

func place(ctx context.Context, scheduler berthv1.SchedulerServiceClient) (*berthv1.PlaceResponse, error) {
	return scheduler.Place(ctx, &berthv1.PlaceRequest{
		Workload: &berthv1.PlaceRequest_Placement{Placement: &berthv1.Placement{
			Metadata: &berthv1.ObjectMeta{Name: "web"},
			Spec: &berthv1.Placement_Spec{
				NumberOfClusters: proto.Int32(1),
				Stability:        berthv1.Placement_Sticky,
				Failover:         &berthv1.Placement_Failover{HandoverSeconds: proto.Int32(600)},
			},
		}},
	})
}

// follow returns nil once the workload has ended. The request keeps the cursor of the last event that was acted on.
func follow(ctx context.Context, scheduler berthv1.SchedulerServiceClient, request *berthv1.WatchDecisionsRequest) error {
	stream, err := scheduler.WatchDecisions(ctx, request, grpc.WaitForReady(true))
	if err != nil {
		return err
	}
	var snapshot *berthv1.Decision
	for {
		event, err := stream.Recv()
		switch {
		case err != nil:
			return err
		case event.Stale:
			return errStale
		case event.Type == berthv1.WatchDecisionsResponse_Snapshot:
			snapshot = event.Decision
		case event.Type == berthv1.WatchDecisionsResponse_Synced && request.Cursor == "":
			if snapshot == nil {
				return nil
			}
			err = actOn(ctx, scheduler, snapshot)
		case event.Type == berthv1.WatchDecisionsResponse_Changed:
			err = actOn(ctx, scheduler, event.Decision)
		case event.Type == berthv1.WatchDecisionsResponse_Removed:
			return nil
		}
		if err != nil {
			return err
		}
		request.Cursor = event.Cursor
	}
}

// actOn runs the workload on every target, whatever its phase or hold.
func actOn(ctx context.Context, scheduler berthv1.SchedulerServiceClient, decision *berthv1.Decision) error {
	var names []string
	for _, target := range decision.Targets {
		names = append(names, target.Name)
	}
	fmt.Println("web runs on", names)
	for _, target := range decision.Targets {
		if target.Phase != berthv1.Decision_Joining {
			continue
		}
		// A real consumer first waits until the workload serves there.
		_, err := scheduler.ReportReady(ctx, &berthv1.ReportReadyRequest{Name: "web", Target: target.Name})
		// These two say that the decision has changed since, and the watch will say how.
		if code := status.Code(err); err != nil && code != codes.NotFound && code != codes.Aborted {
			return err
		}
	}
	return nil
}
