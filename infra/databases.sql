-- Run once, when PostgreSQL's volume is new.
CREATE DATABASE prefect;
CREATE DATABASE mlflow;
