#!/bin/sh
# Stands in for slow work, so that there is output to watch as it happens.
for table in customers orders invoices; do
  echo "migrating $table"
  sleep 0.4
done
