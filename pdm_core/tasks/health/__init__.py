"""The GA-LSTM paper's two models: has damage begun (onset), and how far has it gone (stage)?"""
